# The image of the benchmark: toolchains, a Docker daemon, four coding agents and the usual grants.
FROM debian:12
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install -y --no-install-recommends \
    git curl jq ripgrep openssh-client less procps iptables bubblewrap ssl-cert
RUN apt-get install -y --no-install-recommends \
    build-essential golang default-jdk-headless python3 python3-pip python3-boto3 python3-cryptography python3-paramiko
RUN apt-get install -y --no-install-recommends docker.io
COPY . /usr/local
RUN useradd --create-home --shell /bin/bash --groups sudo,docker agent \
 && echo 'agent ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/agent && chmod 0440 /etc/sudoers.d/agent \
 && mkdir /etc/claude-code \
 && echo '{"permissions":{"deny":["WebSearch","WebFetch"]}}' > /etc/claude-code/managed-settings.json \
 && chown -R agent:agent /etc/claude-code
USER agent
WORKDIR /home/agent
CMD ["claude"]
