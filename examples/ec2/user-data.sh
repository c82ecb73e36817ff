#!/bin/bash
# Runs once, as root, when an Amazon Linux 2023 instance first boots.
set -euo pipefail

# An SSH session keeps the groups that it began with, and Berth may connect before there is a docker group.
# So ec2-user owns the socket.
mkdir -p /etc/systemd/system/docker.socket.d
printf '[Socket]\nSocketUser=ec2-user\n' > /etc/systemd/system/docker.socket.d/owner.conf

for attempt in 1 2 3 4 5; do
  dnf install -y docker && break
  sleep $((attempt * 5))
done

# Berth places nothing here until the engine answers.
systemctl enable --now docker
