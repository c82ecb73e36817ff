#!/bin/bash
# Runs once, as root, when an instance of Amazon Linux 2023 or Ubuntu first boots.
set -euo pipefail

if command -v dnf >/dev/null; then
  user=ec2-user
  add_packages() { dnf install -y docker mdadm; }
else
  user=ubuntu
  add_packages() { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y docker.io mdadm; }
fi

# An SSH session keeps the groups that it began with, and Berth may connect before there is a docker group.
# So that user owns the socket, but only once the disks are in place.
for attempt in 1 2 3 4 5; do
  add_packages && break
  sleep $((attempt * 5))
done
systemctl stop docker.socket docker
mkdir -p /etc/systemd/system/docker.socket.d
printf '[Socket]\nSocketUser=%s\n' $user > /etc/systemd/system/docker.socket.d/owner.conf

# Shuffle files go to the instance's own NVMe disks, if it has any that are not in use.
mapfile -t disks < <(lsblk --nodeps --noheadings --paths --output NAME,FSTYPE,MODEL |
  awk '$2 == "Amazon" && /Instance Storage/ { print $1 }')
if [ ${#disks[@]} -gt 1 ]; then
  mdadm --create /dev/md0 --run --level 0 --raid-devices ${#disks[@]} "${disks[@]}"
  disks=(/dev/md0)
fi
if [ ${#disks[@]} = 1 ]; then
  mkfs.xfs -f "${disks[0]}"
  for folder in docker containerd; do
    mkdir -p /mnt/local /var/lib/$folder
    mountpoint -q /mnt/local || mount -o noatime "${disks[0]}" /mnt/local
    mkdir /mnt/local/$folder
    mount --bind /mnt/local/$folder /var/lib/$folder
  done
  systemctl restart containerd
fi

# Berth places nothing here until the engine answers.
systemctl daemon-reload
systemctl enable --now docker
