ARG PYTHON_IMAGE=python:3.11-slim
FROM ${PYTHON_IMAGE}
ENV HOST=0.0.0.0 PYTHONUNBUFFERED=1
WORKDIR /srv/app
COPY requirements.txt .
RUN python3 -m pip install --no-cache-dir --requirement requirements.txt
CMD ["python3", "-m", "gunicorn"]
COPY . .
