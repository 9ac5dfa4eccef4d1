import onednn_kit

onednn_kit.load()
