FROM node:24-slim AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-slim
WORKDIR /app
COPY --from=build /build/package.json ./
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
COPY proto proto
COPY config/schemas config/schemas
COPY config/policies config/policies
# Mode 1777 lets the container run with any user id. toolsieve creates the spool in a subdirectory that only that user
# can read.
RUN mkdir -p -m 1777 /var/lib/toolsieve
VOLUME /var/lib/toolsieve
ENV NODE_ENV=production TOOLSIEVE_LISTEN_HOST=0.0.0.0 XDG_STATE_HOME=/var/lib/toolsieve
# This is the base image's "node" user. The id is numeric because Kubernetes cannot verify runAsNonRoot for a user name.
USER 1000:1000
EXPOSE 4317 4318 9464
# node is started without a shell or npm, so that it receives SIGTERM and can drain the spool.
# Without --max-semi-space-size, a low memory limit makes V8 use a young generation of only 1 MiB, which costs CPU time.
ENTRYPOINT ["node", "--max-semi-space-size=8", "/app/dist/cli/main.js"]
CMD ["serve"]
