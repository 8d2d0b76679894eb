name: web
provides: {site: http}
requires: {store: {interface: sql, limit: 1}, identity: keystone}
peers: {cluster: ring}
resources: {data: {filename: data.txt}}
storage: {files: {type: filesystem}}
