options:
  debug: {type: boolean, default: false}
  port: {type: int, default: 80}
  # Never offered, since a shell would act on it.
  p;q: {type: string}
