.PHONY: bench-sql bench-watch

bench-sql: all ## Time a key-range query over one day of a log and over seven; OPTIONS=RECORDS_A_DAY
	@PATH=$(CURDIR)/build:$$PATH bench/sql $(OPTIONS)

bench-watch: all ## Time writes into a watched table and a plain one; OPTIONS=FILES
	@PATH=$(CURDIR)/build:$$PATH bench/watch $(OPTIONS)
