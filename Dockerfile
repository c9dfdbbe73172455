FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/threadboard UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies first, so that a change to the code reuses their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra production --no-install-project
COPY . .
RUN uv sync --locked --no-dev --extra production --no-editable

FROM python:3.11-slim-bookworm
# A new volume takes its owner and mode from the folder that it covers.
RUN useradd --uid 10001 threadboard && install -d -o threadboard -m 700 /data
COPY --from=build /opt/threadboard /opt/threadboard
ENV PATH=/opt/threadboard/bin:$PATH THREADBOARD_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["threadboard", "serve", "--host", "0.0.0.0"]
