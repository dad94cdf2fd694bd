# Build it in your service's folder, beside its package.json, package-lock.json and the packed Quittance.
FROM node:24-slim
WORKDIR /app
ENV NODE_ENV=production
COPY package.json package-lock.json quittance-*.tgz ./
RUN npm ci --omit=dev
COPY src src
USER node
# No shell and no npx in between, so that SIGTERM reaches the worker.
CMD ["node_modules/.bin/quittance", "run", "src/worker.ts"]
