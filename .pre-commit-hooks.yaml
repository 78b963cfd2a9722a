- id: imgharden
  name: imgharden
  description: Check the files that build and start a coding agent for root access and secrets
  entry: imgharden check --skip-images .
  language: golang
  files: '(?i)((docker|container)file[^/]*|\.(ya?ml|json|toml|sh|env))$'
  # Files that belong together are judged together, whichever of them changed.
  pass_filenames: false
  minimum_pre_commit_version: 3.0.0
