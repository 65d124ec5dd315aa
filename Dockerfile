FROM python:3.12-slim

ENV PYTHONUNBUFFERED=1 RIDGEPROBE_DATA=/data
WORKDIR /source
COPY requirements/run.txt requirements/
RUN pip install --no-cache-dir --requirement requirements/run.txt
COPY pyproject.toml README.md ./
COPY ridgeprobe ridgeprobe
COPY store store
COPY service service
COPY worker worker
COPY cli cli
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 10001 ridgeprobe \
    && install --directory --owner ridgeprobe /data

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["ridgeprobe"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
