FROM python:3.15-slim AS build
COPY . /source
WORKDIR /source
RUN python -m venv /opt/flakebot && /opt/flakebot/bin/pip install --no-cache-dir --requirement requirements.txt

FROM python:3.15-slim
COPY --from=build /opt/flakebot /opt/flakebot
RUN useradd --uid 10001 flakebot && install --directory --owner flakebot --mode 700 /data
USER 10001
ENV PATH=/opt/flakebot/bin:$PATH FLAKEBOT_HOME=/data HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["flakebot"]
CMD ["serve"]
