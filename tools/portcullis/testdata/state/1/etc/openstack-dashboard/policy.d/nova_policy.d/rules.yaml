"create": "role:builder"
