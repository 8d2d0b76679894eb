name: web
provides:
  site: {interface: http}
  admin: {interface: http}
resources:
  data: {filename: data.txt}
