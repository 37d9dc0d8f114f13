# `make install` and `make uninstall`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# mount(8) looks only in /sbin, and the units only in /etc. Any other PREFIX keeps all to itself.
IS_SYSTEM_PREFIX = $(filter /usr /usr/local,$(PREFIX:%/=%))
HELPERDIR ?= $(if $(IS_SYSTEM_PREFIX),,$(PREFIX))/sbin
EXAMPLEDIR ?= $(if $(IS_SYSTEM_PREFIX),,$(PREFIX))/etc/regionfs

DESCRIBED := $(OUT)/described
UNITS := $(notdir $(wildcard packaging/systemd/regionfs*))
FILL_IN = sed -e 's|@BINDIR@|$(BINDIR)|' \
	$(foreach part,$(wildcard packaging/systemd/*.conf),-e '/^@$(basename $(notdir $(part)))@$$/{r $(part)' -e 'd}')

.PHONY: install uninstall install-parts

$(OUT)/describe: $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard packaging/describe/*.c)) $(LIBRARY_OBJECTS)
	$(COMPILE) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(DESCRIBED)/completion: $(OUT)/describe packaging/completion.bash
	$(RM) -r $(@D)
	mkdir $(@D)
	$< $(@D)
	cat $(@D)/tables.bash packaging/completion.bash >$@

install-parts:
	@$(MAKE) $(PARALLEL) -s $(OUT)/regionfs $(DESCRIBED)/completion

# $(call install_filled,MODE,SOURCE,TARGET)
install_filled = $(FILL_IN) $2 | install -D -m $1 /dev/stdin "$(DESTDIR)$3"

install: install-parts ## Install under PREFIX (/usr/local), inside DESTDIR if that is set
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(OUT)/regionfs
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man1" $(DESCRIBED)/*.1
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man5" $(DESCRIBED)/*.5
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man8" packaging/mount.regionfs.8
	install -D -m 644 -t "$(DESTDIR)$(EXAMPLEDIR)" $(DESCRIBED)/example.conf
	install -D -m 644 $(DESCRIBED)/completion "$(DESTDIR)$(DATADIR)/bash-completion/completions/regionfs"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/doc/regionfs" README.md
	@find docs examples -type f -exec install -D -m 644 {} "$(DESTDIR)$(DATADIR)/doc/regionfs/{}" \;
	install -D -m 644 packaging/sysusers.conf "$(DESTDIR)$(SYSUSERSDIR)/regionfs.conf"
	install -D -m 644 packaging/updatedb.conf "$(DESTDIR)$(UNITDIR)/plocate-updatedb.service.d/regionfs.conf"
	@$(foreach unit,$(UNITS),$(call install_filled,644,packaging/systemd/$(unit),$(UNITDIR)/$(unit)) &&) true
	@$(call install_filled,755,packaging/mount.regionfs,$(HELPERDIR)/mount.regionfs)
	@$(call install_filled,755,packaging/umount.regionfs,$(HELPERDIR)/umount.fuse.regionfs)
	ln -sf mount.regionfs "$(DESTDIR)$(HELPERDIR)/mount.fuse.regionfs"
	ln -sf mount.regionfs.8 "$(DESTDIR)$(DATADIR)/man/man8/mount.fuse.regionfs.8"
	ln -sf mount.regionfs.8 "$(DESTDIR)$(DATADIR)/man/man8/umount.fuse.regionfs.8"
	$(call under_systemd,systemd-sysusers regionfs.conf && systemctl daemon-reload)

under_systemd = $(if $(DESTDIR),,$(if $(and $(IS_SYSTEM_PREFIX),$(wildcard /run/systemd/system)),$1))

uninstall: ## Remove what `make install` put there; stores, settings and keys stay
	$(call under_systemd,systemctl stop 'regionfs*@*')
	$(RM) "$(DESTDIR)$(BINDIR)/regionfs" "$(DESTDIR)$(EXAMPLEDIR)/example.conf" \
		"$(DESTDIR)$(DATADIR)/man"/man1/regionfs.1 "$(DESTDIR)$(DATADIR)/man"/man1/regionfs-*.1 \
		"$(DESTDIR)$(DATADIR)/man"/man5/regionfs.conf.5 "$(DESTDIR)$(DATADIR)/man"/man8/*mount.*regionfs.8 \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/regionfs" "$(DESTDIR)$(SYSUSERSDIR)/regionfs.conf" \
		$(UNITS:%="$(DESTDIR)$(UNITDIR)/%") "$(DESTDIR)$(UNITDIR)/plocate-updatedb.service.d/regionfs.conf" \
		"$(DESTDIR)$(HELPERDIR)"/*mount.*regionfs
	$(RM) -r "$(DESTDIR)$(DATADIR)/doc/regionfs"
	$(call under_systemd,systemctl daemon-reload)

programs-plain: $(DESCRIBED)/completion
