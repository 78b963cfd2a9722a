- id: imgharden
  name: imgharden
  description: Check the Dockerfiles of a coding agent's image for root access and secrets
  entry: imgharden check --skip-images
  language: golang
  types: [dockerfile]
  minimum_pre_commit_version: 3.0.0
