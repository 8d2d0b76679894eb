"""Serves Debian's Keystone on 127.0.0.1:35357 from a new SQLite database, with the user "admin".

This is what keystone-manage's db_sync, fernet_setup and bootstrap do, in one process to save time.
"""
import base64
import os
from wsgiref import simple_server

from keystone.cmd import bootstrap
from keystone.common import sql
from keystone.server import backends, wsgi

for folder in "/etc/keystone/fernet-keys", "/etc/keystone/credential-keys":
    os.makedirs(folder, mode=0o700)
    with open(folder + "/0", "wb") as key:
        key.write(base64.urlsafe_b64encode(os.urandom(32)))

application = wsgi.initialize_public_application()
with sql.session_for_write() as session:
    sql.ModelBase.metadata.create_all(session.get_bind())

backends.load_backends = lambda: None  # The application has loaded them.
first = bootstrap.Bootstrapper()
first.admin_username = first.admin_password = first.admin_role_name = first.project_name = "admin"
first.bootstrap()
simple_server.make_server("127.0.0.1", 35357, application).serve_forever()
