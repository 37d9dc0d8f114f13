.PHONY: bench-bulk

bench-bulk: all ## Time picking a tenth of a study with --where; OPTIONS='SUBJECTS MIB_EACH ROUNDS' (100 40 3)
	@PATH=$(CURDIR)/build:$$PATH bench/bulk $(OPTIONS)
