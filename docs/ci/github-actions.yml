# Save as .github/workflows/fabric.yml, in a repository that has gate.yaml, and Railbed in railbed/ (a submodule, say).
name: fabric
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.base_ref }}
          path: base
      - name: Install
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends frr frr-pythontools iproute2 nftables python3-venv
          python3 -m venv .venv
          .venv/bin/pip install ./railbed
      - name: Run the gate
        run: sudo .venv/bin/railbed run gate.yaml --out runs/after --junit verdicts.xml --markdown runs/gate.md
      - name: Compare with the base branch
        if: ${{ !cancelled() && hashFiles('base/gate.yaml') != '' }}
        run: |
          sudo .venv/bin/railbed run base/gate.yaml --out runs/before || true
          sudo .venv/bin/railbed diff runs/before runs/after --markdown runs/diff.md
      - name: Summarize
        if: ${{ !cancelled() }}
        run: |
          cat runs/*.md >>"$GITHUB_STEP_SUMMARY"
          sudo .venv/bin/railbed report runs/after
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fabric
          path: |
            runs
            verdicts.xml
