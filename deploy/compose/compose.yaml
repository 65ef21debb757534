# This file is untested, because the project's checks have no container engine.
# Set DATABASE_PASSWORD, ADMIN_TOKEN, MASTER_KEY and STRIPE_SECRET in a file named .env, next to this file.
services:
  postern:
    build: ../..
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - "8080:8080"
      - "127.0.0.1:8081:8081"
    volumes:
      - ./postern.yaml:/etc/postern/postern.yaml:ro
    environment:
      DATABASE_URL: postgres://gateway:${DATABASE_PASSWORD:?make one with openssl rand -hex 32}@db/payments?sslmode=disable
      ADMIN_TOKEN: ${ADMIN_TOKEN:?make one with openssl rand -hex 32}
      MASTER_KEY: ${MASTER_KEY:?make one with openssl rand -base64 32}
      STRIPE_SECRET: ${STRIPE_SECRET:?give the endpoint's signing secret}
    depends_on:
      db: {condition: service_healthy}

  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: gateway
      POSTGRES_DB: payments
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gateway, --dbname, payments]
      interval: 2s
      retries: 30

volumes:
  db:
