name: db
provides: {db: sql}
