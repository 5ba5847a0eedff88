# `make image` builds the static programs into bin/image, which is the context.
FROM scratch
ARG TARGETARCH
ARG VERSION=dev
LABEL org.opencontainers.image.title=sweepd \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY linux-$TARGETARCH/ /usr/local/bin/
ENV PATH=/usr/local/bin
# The controller runs as this user. The agent's pod asks for root.
USER 65532:65532
ENTRYPOINT ["sweepd"]
CMD ["agent"]
