name: shop
summary: A charm with something of each kind to complete
provides:
  db: {interface: mysql}
  db-admin: {interface: mysql}
resources:
  catalogue: {type: file, filename: catalogue.txt}
