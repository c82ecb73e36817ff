FROM rust:1.95-bookworm AS build
COPY . /src
RUN cargo install --locked --path /src/host --root /out

FROM debian:bookworm-slim
# ssh is for the docker runtime's ssh:// endpoints.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates openssh-client tzdata \
    && rm -rf /var/lib/apt/lists/* && useradd --uid 7410 --create-home --home-dir /var/lib/berth berth
COPY --from=build /out/bin/berth /usr/local/bin/berth
USER 7410
WORKDIR /var/lib/berth
ENTRYPOINT ["berth"]
CMD ["serve"]
