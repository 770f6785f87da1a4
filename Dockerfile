# Two images of `afmgraph serve`: the targets "cpu" (the default) and "gpu". See docs/deployment.md.

FROM nvcr.io/nvidia/tritonserver:26.09-py3 AS gpu
# Into the system's Python, which runs this Triton's models and was built with NumPy 1.
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir "/source[client]" "numpy<2"
ARG USER_ID=1000
RUN install -d -m 700 -o "$USER_ID" /state
USER $USER_ID
ENV HOME=/tmp
# NVIDIA's script adapts the container to the host's driver.
ENTRYPOINT ["/opt/nvidia/nvidia_entrypoint.sh", "afmgraph", "serve", "--gpu", "--state-dir=/state"]

FROM python:3.11-slim-bookworm AS cpu
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir "/source[serve]"
ARG USER_ID=1000
RUN install -d -m 700 -o "$USER_ID" /state
USER $USER_ID
ENV HOME=/tmp
ENTRYPOINT ["afmgraph", "serve", "--state-dir=/state"]
