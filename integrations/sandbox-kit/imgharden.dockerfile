# Put the Linux program beside this file.
FROM scratch
COPY --chmod=0755 imgharden /usr/local/sbin/imgharden
