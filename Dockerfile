# An image with worldshard, its compiled kernels and one game. NOT BUILT WITH DOCKER:
# docs/operate/deployment.md says what has been run.
#
#   docker build --build-arg GAME=examples/rpg -t realm:1 .
FROM python:3.11-slim

# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --uid 1000 game

COPY pyproject.toml constraints.txt README.md /source/
COPY cluster /source/cluster
COPY configs /source/configs
COPY docs/runbook.md /source/docs/
COPY gateway /source/gateway
COPY grafana /source/grafana
COPY shard /source/shard
COPY worldshard /source/worldshard
RUN pip install --no-cache-dir -c /source/constraints.txt /source 'ray[default]'

# Kernels are cached for one kind of CPU. These name a kind that the builder and every node have,
# in place of the builder's own. On ARM, or on x86 without AVX2, pass CPU=generic.
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/opt/kernels
RUN worldshard compile

# The game comes last, so that a change to it compiles nothing.
ARG GAME=examples/rpg
COPY --chown=game $GAME /game
USER game
WORKDIR /game
EXPOSE 7777
CMD ["worldshard", "up"]
