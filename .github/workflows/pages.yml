# Publishes the course, with sliders that move. In the repository's settings, set Pages > Source to
# "GitHub Actions". docs/site.md describes the two optional variables, LESSONS and COLAB.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install
        run: |
          python -c "import start; start.set_up()"
          .venv/bin/python -m pip install -c constraints.txt -e '.[pixels,offline]'

      # The command knows which frames are out of date, so any earlier cache will do.
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/rl-lessons/frames
          key: frames-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: frames-
      - name: Build
        timeout-minutes: 70
        shell: bash
        env:
          LESSONS: ${{ vars.LESSONS }}
          COLAB: ${{ vars.COLAB }}
        run: |
          .venv/bin/rl-lessons class site --live --out "$RUNNER_TEMP/site" \
            ${LESSONS:+--from "$LESSONS"} ${COLAB:+--colab "$COLAB"} | tee "$RUNNER_TEMP/log"
          sed -n 's/^These could not be run/::warning::&/p' "$RUNNER_TEMP/log"
      - uses: actions/cache/save@v4
        if: always() # a build that was cut short goes on from here
        with:
          path: ~/.cache/rl-lessons/frames
          key: frames-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
