# Add to .gitlab-ci.yml, in a repository that has gate.yaml, and Railbed in railbed/ (a submodule, say).
# The runner must be privileged, since a lab makes namespaces.
fabric:
  image: debian:12
  timeout: 20m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  before_script:
    - apt-get update
    - apt-get install -y --no-install-recommends frr frr-pythontools iproute2 nftables python3-venv
    - python3 -m venv .venv
    - .venv/bin/pip install ./railbed
  script:
    - .venv/bin/railbed run gate.yaml --out runs/after --junit verdicts.xml --markdown runs/gate.md
  after_script:
    - .venv/bin/railbed report runs/after
  artifacts:
    when: always
    expose_as: fabric
    paths:
      - runs/
    reports:
      junit: verdicts.xml
