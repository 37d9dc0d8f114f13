TEST_PACKAGES += lftp python3-pyftpdlib openssh-sftp-server

.PHONY: bench-load
bench-load: all ## Time regionfs load against sqlite3's .import; MEGABYTES=100 scales it down
	PATH="$(abspath $(OUT)):$$PATH" bench/load $(if $(MEGABYTES),--megabytes $(MEGABYTES))
