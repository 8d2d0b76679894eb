# Only admins and users with the role "builder" are offered "Launch Instance".
# Horizon's own rule offers it to every member of a project.
"os_compute_api:servers:create": "role:admin or role:builder"
