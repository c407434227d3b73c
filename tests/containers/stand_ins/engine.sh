#!/bin/sh
# The first process of a throw-away Docker engine. It runs in namespaces of its own, and with it end
# the engine, its containers, their bridges and their files.
set -eu
mount -t tmpfs tmpfs /run
controllers=$(grep -E '^[^ ]+ /sys/fs/cgroup[^ ]* cgroup2? ' /proc/mounts)
mount -t tmpfs tmpfs /sys/fs/cgroup
echo "$controllers" | while read -r source folder kind options _; do
    mkdir -p "$folder"
    mount -t "$kind" -o "$options" "$source" "$folder"
done
# Containerlab and the engine write to these.
cp /etc/hosts /run/hosts
mount --bind /run/hosts /etc/hosts
for folder in /etc/ssh/ssh_config.d /etc/docker; do
    [ ! -d $folder ] || mount -t tmpfs tmpfs $folder
done
ip link set dev lo up
# The input ends when the tests do, however they end.
exec 3<&0
dockerd --iptables=false --bridge=none --data-root /run/docker-data --exec-opt native.cgroupdriver=cgroupfs &
engine=$!
{ cat <&3; kill -KILL $engine; } &
wait $engine
