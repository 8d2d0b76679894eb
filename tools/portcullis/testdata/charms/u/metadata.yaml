name: u
summary: A charm for tests, whose hooks are the scripts in $WORK/hooks
provides:
  bar: {interface: x}
  foo: {interface: x}
requires:
  url: {interface: x}
resources:
  data: {type: file, filename: data.bin}
