# Build from the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t recli:cpu  .
#   docker build -f docker/Dockerfile --target cuda -t recli:cuda .
#   docker build -f docker/Dockerfile --target allennlp -t recli:allennlp .

FROM mambaorg/micromamba:2 AS base
USER root
RUN useradd --create-home --uid 10001 recli && install -d -o recli /data /cache
ENV PATH=/opt/conda/bin:$PATH RECLI_HOME=/data RECLI_CACHE=/cache
WORKDIR /data
ENTRYPOINT ["recli"]
CMD ["worker"]

# PyPI's torch for Linux brings gigabytes of CUDA libraries, so this one comes from conda-forge.
# Its releases come later there, so it takes the newest that recli allows, and not the pin.
FROM base AS cpu
RUN micromamba install -y -n base -c conda-forge python=3.14 pip 'pytorch-cpu>=2.11,<2.16' \
    && micromamba clean -y --all
RUN --mount=target=/source grep -v '^torch==' /source/constraints.txt > /tmp/pins \
    && pip install --no-cache-dir -c /tmp/pins '/source[all]'
USER 10001

# For --srl allennlp. Its environment lies outside /cache, which a volume would cover.
FROM cpu AS allennlp
USER root
RUN RECLI_CACHE=/opt/recli PIP_NO_CACHE_DIR=1 python -c \
    "from recli.shared.downloads.allennlp import *; allennlp_python(Site.from_environment())"
ENV RECLI_ALLENNLP_PYTHON=/opt/recli/conda/allennlp-2.10.1/bin/python
USER 10001

# The host needs only NVIDIA's driver and container toolkit.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN micromamba install -y -n base -c conda-forge python=3.14 pip && micromamba clean -y --all
RUN --mount=target=/source pip install --no-cache-dir -c /source/constraints.txt '/source[all]'
USER 10001
