# From the project's root:
#
#   npm pack --pack-destination examples/kubernetes
#   docker build -t registry.example.com/howdah:1 examples/kubernetes
FROM node:24-slim
COPY howdah-*.tgz /tmp/howdah.tgz
RUN npm install --global /tmp/howdah.tgz && rm /tmp/howdah.tgz
ENTRYPOINT ["howdah"]
