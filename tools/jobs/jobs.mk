.PHONY: test-slurm bench-jobs

# libnifti2 has no file for pkg-config. The loops over voxels are marked for vector instructions.
C_FLAGS += -isystem /usr/include/nifti -fopenmp-simd
LDLIBS += -lnifti2 -lisal
PACKAGES += libisal-dev
TEST_PACKAGES += python3-nibabel
SLURM_PACKAGES := slurmctld slurmd slurm-client munge tini

test-slurm: ## Run jobs on three nodes under a real Slurm, as root
	@scripts/install-packages $(PACKAGES) $(TEST_PACKAGES) $(SLURM_PACKAGES)
	@$(MAKE) --no-print-directory all
	PATH=$(CURDIR)/$(OUT):$$PATH tests/slurm/run bats --timing tests/slurm

bench-jobs: ## Measure jobs beside nibabel and GNU sort, and under both balancing policies; OPTIONS=--help
	@scripts/install-packages $(PACKAGES) $(SLURM_PACKAGES) python3-nibabel mricron-data etcd-server iproute2 jq
	@$(MAKE) --no-print-directory all
	@PATH=$(CURDIR)/$(OUT):$$PATH bench/jobs-run $(OPTIONS)
