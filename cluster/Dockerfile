# One image for the head and the workers. From the root of the checkout:
#
#   docker build -f cluster/Dockerfile -t registry.example.com/cnl-ray:0.1.0 .
#
# CUDA comes with the torch wheel; the host supplies only the driver.
FROM python:3.11-slim-bookworm

# g++: kernels that Triton and DeepSpeed compile on first use. wget: KubeRay's probes.
# openssh-client and rsync: `ray up` sets up its workers from the head's container.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# The build of torch: cu126 needs driver 525 or later, cu130 (for Blackwell) 580 or later, and cpu none.
ARG CUDA=cu126
# The version that the tests run on.
ARG TORCH_VERSION=2.13.0
# gpu or cpu: the build of FAISS. faiss-gpu is for CUDA 12, so by default it comes only where torch shares that.
ARG EXTRA=
# Keep equal to rayVersion in the KubeRay files.
ARG RAY_VERSION=2.61.0

# Into the system's Python, since KubeRay and `ray up` may use login shells, which reset PATH.
# boto3 is for the autoscaler on AWS.
RUN --mount=type=bind,target=/src,rw --mount=type=cache,target=/root/.cache/pip \
    case "${CUDA}" in cu12*) faiss=gpu ;; *) faiss=cpu ;; esac \
    && pip install "torch==${TORCH_VERSION}" --index-url "https://download.pytorch.org/whl/${CUDA}" \
    && cd /src && pip install ".[${EXTRA:-$faiss}]" "torch==${TORCH_VERSION}" "ray==${RAY_VERSION}" boto3

# `ray up` mounts its token at $HOME/.ray/auth_token, readable only by the host's login user, uid 1000.
RUN useradd --create-home --uid 1000 ray && install -d -o ray -g ray /home/ray/.ray /app
COPY --chown=ray:ray jobs /app/jobs
USER 1000
WORKDIR /app

# /usr/local/nvidia is where GKE mounts the driver.
ENV HOME=/home/ray \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""
