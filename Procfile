release: flakebot release
web: env HOST=0.0.0.0 flakebot web
worker: flakebot worker
beat: flakebot beat
