# Packs this checkout, and installs it as an application would.
FROM node:26 AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm pack --pack-destination /tmp
WORKDIR /app
RUN echo '{ "private": true, "type": "module" }' >package.json && npm install /tmp/rookery-*.tgz bullmq@6 ioredis@6 pg@8

FROM node:26-slim
WORKDIR /app
COPY --from=build /app .
COPY examples/cluster/rookery.yaml examples/cluster/client.js ./
USER node
