# Checks the image that an earlier stage pushed to the project's registry. It needs no engine.
imgharden:
  stage: test
  image: golang:1.26
  variables:
    # Name your copy of the repository, and pin a commit.
    IMGHARDEN_REPOSITORY: https://github.com/imgharden/imgharden.git
    IMGHARDEN_COMMIT: main
    GOTOOLCHAIN: auto
  before_script:
    - work=$(mktemp -d)
    - git clone --quiet "$IMGHARDEN_REPOSITORY" "$work/source"
    - git -C "$work/source" checkout --quiet "$IMGHARDEN_COMMIT"
    - go -C "$work/source" build -o "$work/imgharden" ./cmd/imgharden
    - export REGISTRY_AUTH_FILE="$work/auth.json"
    - |
      login=$(printf '%s:%s' "$CI_REGISTRY_USER" "$CI_REGISTRY_PASSWORD" | base64 | tr -d '\n')
      printf '{"auths": {"%s": {"auth": "%s"}}}' "$CI_REGISTRY" "$login" >"$REGISTRY_AUTH_FILE"
  script:
    - |
      "$work/imgharden" check "docker://$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA" --report junit=imgharden.xml
  artifacts:
    when: always
    reports:
      junit: imgharden.xml
