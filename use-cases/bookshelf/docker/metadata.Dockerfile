ARG PYTHON_IMAGE=python:3.11-slim
FROM ${PYTHON_IMAGE}
ENV HOST=0.0.0.0 PYTHONUNBUFFERED=1
WORKDIR /srv/app
RUN python3 -m pip install --no-cache-dir prometheus-client==0.27.0
CMD ["python3", "server.py"]
COPY . .
