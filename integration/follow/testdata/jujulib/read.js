// Logs in to a controller with Canonical's own client, and prints what it reads of a model.
import { connectAndLogin, generateModelURL } from "@canonical/jujulib";
import ClientV5 from "@canonical/jujulib/dist/api/facades/client/ClientV5.js";
import ClientV8 from "@canonical/jujulib/dist/api/facades/client/ClientV8.js";
import SpacesV6 from "@canonical/jujulib/dist/api/facades/spaces/SpacesV6.js";
import WebSocket from "ws";

const [address, model, ca, username, password, version] = process.argv.slice(2);

class CheckedSocket extends WebSocket {
  constructor(url) {
    super(url, { ca, servername: "juju-apiserver" });
  }
}

const options = { wsclass: CheckedSocket, facades: [ClientV5, ClientV8, SpacesV6] };
const { conn, logout } = await connectAndLogin(generateModelURL(address, model), options, { username, password }, version);
const status = await conn.facades.client.fullStatus({ patterns: [] });
const spaces = await conn.facades.spaces.listSpaces({});
console.log(JSON.stringify({ status, spaces }));
logout();
