files: [{template: web.conf, path: /etc/web.conf}]
