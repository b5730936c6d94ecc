# Two targets: `cpu`, the default, and `cuda`. tests/packaging runs every stage but `system` in a clean folder.

FROM python:3.11-slim-bookworm AS system
RUN pip install --no-cache-dir "uv>=0.8" \
    && useradd --uid 10001 --create-home boostyard \
    && install -d -o boostyard -g boostyard /opt/boostyard/kernels /opt/boostyard/data
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1

FROM system AS installed
COPY . /opt/boostyard/source
ENV VIRTUAL_ENV=/opt/boostyard/venv PATH=/opt/boostyard/venv/bin:$PATH
RUN python -m venv --without-pip /opt/boostyard/venv \
    && uv pip install --constraints /opt/boostyard/source/requirements.lock "/opt/boostyard/source[dask]"
# Numba keeps compiled code for one processor model. Naming a family lets every host use the build's.
ARG PROCESSOR=x86-64-v3
ENV NUMBA_CPU_NAME=$PROCESSOR NUMBA_CPU_FEATURES=""
ENV BOOSTYARD_KERNEL_CACHE=/opt/boostyard/kernels BOOSTYARD_DATA_DIR=/opt/boostyard/data
USER 10001
WORKDIR /opt/boostyard/data
RUN python -m boostyard.precompile
VOLUME /opt/boostyard/data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["boostyard"]
CMD ["serve", "--host=0.0.0.0", "--port=8000"]

# CuPy's wheels bring NVRTC and the CUDA runtime, and NVIDIA's container toolkit mounts the driver.
FROM installed AS cuda
USER root
RUN uv pip install --constraints /opt/boostyard/source/requirements.lock "/opt/boostyard/source[cuda13]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility CUPY_CACHE_DIR=/opt/boostyard/data/cuda-kernels
USER 10001

FROM installed AS cpu
