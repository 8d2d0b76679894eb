check-login:
  description: Ask the dashboard for its login page, and report how it answered.
  params:
    timeout:
      type: integer
      minimum: 1
      default: 30
      description: How many seconds to wait for the page.
  additionalProperties: false
