# The image of a release. goreleaser puts the static binary beside this file.
FROM alpine:3 AS parts

FROM scratch
LABEL org.opencontainers.image.source=https://github.com/imgharden/imgharden
LABEL org.opencontainers.image.licenses=Apache-2.0
COPY --from=parts /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# An empty directory for the layer cache, and for archives that come through a pipe.
COPY --from=parts --chown=65532:65532 /tmp /tmp
COPY LICENSE /usr/share/doc/imgharden/copyright
COPY imgharden /usr/bin/
ENV HOME=/tmp
WORKDIR /work
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/bin/imgharden"]
