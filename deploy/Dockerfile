# From the repository's root: docker build --file deploy/Dockerfile --tag regimed .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY detectors detectors
COPY streamer streamer
RUN python -m venv /opt/regimed \
    && /opt/regimed/bin/pip install --no-cache-dir --constraint constraints.txt ".[avro,calendars]"

FROM python:3.11-slim
COPY --from=build /opt/regimed /opt/regimed
RUN useradd --uid 10001 --create-home regimed
USER 10001
WORKDIR /home/regimed
ENV PATH=/opt/regimed/bin:$PATH NUMBA_CACHE_DIR=/home/regimed/kernels

# The demo runs symbols, a basket, a chain and forecasts, and so leaves their kernels compiled.
RUN regimed demo --seconds 1

# Inside a container, loopback is out of reach of probes and of Prometheus. Publish the port with care.
ENV REGIMED_HTTP__LISTEN=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["regimed"]
CMD ["run"]
