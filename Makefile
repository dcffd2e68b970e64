VERSION = 0.2.0

prefix ?= /usr/local
bindir ?= $(prefix)/bin
sbindir ?= $(prefix)/sbin
libexecdir ?= $(prefix)/libexec
datadir ?= $(prefix)/share
zshdir ?= $(datadir)/zsh/site-functions
# These three are where PAM, systemd and D-Bus look, whatever the prefix.
pamdir ?= $(or $(shell pkg-config --variable=libdir pam 2>/dev/null),/lib/$(shell $(CC) -print-multiarch))/security
unitdir ?= $(or $(shell pkg-config --variable=systemdsystemunitdir systemd 2>/dev/null),$(realpath /lib)/systemd/system)
dbusdir ?= /usr/share/dbus-1
cockpitdir ?= $(datadir)/cockpit

# What Docker's proxy is built with: llhttp or http-parser. With none, there is no proxy.
ifndef HTTP_PARSER
HTTP_PARSER := $(shell pkg-config --atleast-version=9.1 libllhttp 2>/dev/null && echo llhttp || \
	{ $(CC) $(CPPFLAGS) -E -include http_parser.h - </dev/null >/dev/null 2>&1 && echo http-parser; } || echo none)
endif
ifeq ($(filter llhttp http-parser none,$(HTTP_PARSER)),)
$(error HTTP_PARSER is llhttp, http-parser or none, not '$(HTTP_PARSER)')
endif
WITH_PROXY = $(filter-out none,$(HTTP_PARSER))
WITH_LLHTTP = $(filter llhttp,$(HTTP_PARSER))

# The virtual node's Debian release.
SUITE ?= $(if $(shell grep -s '^VERSION_CODENAME=trixie' /etc/os-release),trixie,bookworm)
FUZZ_SECONDS ?= 600

CFLAGS ?= -O2 -g
CPPFLAGS ?= -D_FORTIFY_SOURCE=2
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wconversion -Wno-sign-conversion -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wundef
HARDENING = -fPIC -fno-plt -fvisibility=hidden -fstack-protector-strong -fstack-clash-protection
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I. \
	-DMORE_MEMBERS='"launcher/common/more_members.h"' \
	$(shell pkg-config --cflags libsystemd $(LAUNCHER_PACKAGES) 2>/dev/null)
# The module's structs are smaller than the programs': see pam_gres/grant/members.h.
FOR_MODULE = -UMORE_MEMBERS
COMPILE = $(LANGUAGE) $(WARNINGS) $(WERROR) $(HARDENING) -ffunction-sections -fdata-sections -MMD -MP
LINK = -Wl,-z,relro,-z,now,--as-needed,--gc-sections $(LDFLAGS)
# nodelete: libsystemd keeps memory, which each unloading would leak.
LINK_MODULE = -shared -Wl,-z,defs,-z,nodelete,--version-script=pam_gres/module/exports.map
SEPARATE_ALLOCATIONS = -DPOOL_SHARED_BLOCK=0
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	$(SEPARATE_ALLOCATIONS)

LAUNCHER_PACKAGES = libcap hwloc jansson expat libseccomp
MODULE_LIBS = -lpam $(shell pkg-config --libs libsystemd)
LAUNCHER_LIBS = $(shell pkg-config --libs libsystemd $(LAUNCHER_PACKAGES)) -ldl
PARSER_FLAGS = $(if $(WITH_LLHTTP),-DWITH_LLHTTP $(shell pkg-config --cflags libllhttp))
PARSER_LIBS = $(if $(WITH_LLHTTP),$(shell pkg-config --libs libllhttp),-lhttp_parser)

PROGRAMS = build/pam_gres.so build/gres build/gresd build/gres-admin build/gres-slurm-hook \
	$(if $(WITH_PROXY),build/gres-docker)
MODULE = $(wildcard pam_gres/module/*.c)
CORE = $(filter-out $(MODULE),$(wildcard pam_gres/*/*.c))
PROXY = $(filter-out %main.c,$(wildcard launcher/docker/*.c))
NEED_PARSER = $(PROXY) launcher/docker/main.c tests/unit/test_docker_proxy.c tests/fuzz/fuzz_docker.c
LEFT_OUT = $(if $(WITH_PROXY),,$(NEED_PARSER))
LIBRARY = $(CORE) $(filter-out %main.c $(PROXY),$(wildcard launcher/*/*.c))
FOR_ROOT = $(filter $(foreach dir,records holders fence ending node jobs leases db runs upkeep gresd admin,launcher/$(dir)/%),$(LIBRARY))
UNIT_TESTS = $(patsubst tests/unit/%.c,build/unit/%,$(filter-out $(LEFT_OUT),$(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT = $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
FUZZERS = $(patsubst tests/fuzz/%.c,build/fuzz/%,$(filter-out $(LEFT_OUT),$(wildcard tests/fuzz/fuzz_*.c)))
NODE_TOOLS = $(patsubst tests/node/tools/%.c,build/tools/%,$(wildcard tests/node/tools/*.c))
C_FILES = $(shell find pam_gres launcher tests -name '*.[ch]')
SHELL_FILES = $(shell grep -rlE '^\#!/bin/(ba)?sh|^\# shellcheck shell' .ci conf debian tests)
PYTHON_FILES = $(filter-out $(file <tests/unlinted-python),\
	$(shell find conf docs launcher pam_gres tests -name '*.py'; grep -rlE '^\#!.*python' conf tests --exclude='*.py'))

objects = $(patsubst %.c,build/$(1)/%.o,$(2))
# Installs what is missing, then builds on every core.
prepare = tests/install-packages $(1) && $(MAKE) --no-print-directory -s -j"$$(nproc)" $(2)

all: $(PROGRAMS) build/parser

# The choice, for the tests to read. A new one rebuilds what depends on it.
build/parser: FORCE
	@mkdir -p $(@D)
	@grep -sqx $(HTTP_PARSER) $@ || { echo $(HTTP_PARSER) >$@ && \
		$(if $(WITH_PROXY),true,echo "Without llhttp or http-parser, Docker's proxy is left out."); }
PARSING = $(foreach kind,obj asan fuzz,$(call objects,$(kind),$(NEED_PARSER))) $(NEED_PARSER:%.c=build/lint/%.ok)
$(PARSING): build/parser
$(PARSING): private LANGUAGE += $(PARSER_FLAGS)

# The assembler reads these, so the compiler's list of dependencies lacks them.
$(foreach kind,obj asan fuzz,$(call objects,$(kind),launcher/show/status_html.c)): launcher/page/base.css launcher/page/age.js

build/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build/module/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(FOR_MODULE) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build/layers.ok: launcher/layers.awk $(wildcard pam_gres/*/*.[ch] launcher/*/*.[ch])
	@mkdir -p $(@D)
	@awk -f $^ && touch $@
$(PROGRAMS): | build/layers.ok

build/obj/readers.a: $(call objects,obj,$(filter-out $(FOR_ROOT),$(LIBRARY)))
build/obj/library.a: $(call objects,obj,$(LIBRARY))
build/asan/library.a: $(call objects,asan,$(LIBRARY))
build/fuzz/library.a: $(call objects,fuzz,$(LIBRARY))
build/%.a:
	rm -f $@ && $(AR) qcs $@ $^

build/pam_gres.so: $(call objects,module,$(MODULE) $(CORE)) pam_gres/module/exports.map
	$(CC) $(CFLAGS) $(LINK_MODULE) $(LINK) $(filter %.o,$^) $(MODULE_LIBS) -o $@

# Without root's folders: the link fails if gres comes to call code that enforces.
build/gres: build/obj/launcher/cli/main.o build/obj/readers.a
build/gres-admin: build/obj/launcher/admin/main.o build/obj/library.a
build/gresd: build/obj/launcher/gresd/main.o build/obj/library.a
build/gres-docker: $(call objects,obj,launcher/docker/main.c $(PROXY)) build/obj/readers.a
build/unit/test_docker_proxy: $(call objects,asan,$(PROXY))
build/fuzz/fuzz_docker: $(call objects,fuzz,$(PROXY))
build/gres-docker build/unit/test_docker_proxy build/fuzz/fuzz_docker: private LAUNCHER_LIBS += $(PARSER_LIBS)
# gresd alone links SQLite: the link fails if a hook comes to need the database.
build/gresd $(UNIT_TESTS) $(FUZZERS): private LAUNCHER_LIBS += -lsqlite3 -lpam
build/gres build/gresd build/gres-admin build/gres-docker:
	$(CC) $(CFLAGS) -pie $(LINK) $^ $(LAUNCHER_LIBS) -o $@

# With libc alone: the link fails if the prolog's short cut comes to need more.
build/gres-slurm-hook: build/obj/launcher/admin/slurm_prolog_main.o build/obj/library.a
	$(CC) $(CFLAGS) -pie $(LINK) $^ -o $@

# Installs a file with the directories of this build filled in.
fill = install -d $(dir $(2)) && \
	sed $(foreach dir,bindir sbindir libexecdir datadir,-e 's|@$(dir)@|$($(dir))|') $(1) >$(2) && chmod $(3) $(2)

SHIPPED_HOOKS = $(DESTDIR)$(or $(hookdir),$(datadir)/pam-gres/hooks)
# Debian's packages of the proxy and the page have trees of their own.
PROXY_DESTDIR ?= $(DESTDIR)
PAGE_DESTDIR ?= $(DESTDIR)
PAGE = $(filter-out %/age.js %/types.js,$(wildcard launcher/page/*))
install: all
	install -D -m 644 build/pam_gres.so $(DESTDIR)$(pamdir)/pam_gres.so
	install -D -m 755 build/gres $(DESTDIR)$(bindir)/gres
	install -D -m 755 build/gresd $(DESTDIR)$(sbindir)/gresd
	install -D -m 755 build/gres-admin $(DESTDIR)$(abspath $(bindir)/..)/libexec/pam-gres/gres-admin
	install -D -m 755 -t $(DESTDIR)$(libexecdir)/pam-gres build/gres-slurm-hook
	$(foreach unit,gresd.service gres-seat@.service gres-metrics.service gres-metrics.timer,\
		$(call fill,conf/systemd/$(unit),$(DESTDIR)$(unitdir)/$(unit),644) &&) true
ifneq ($(WITH_PROXY),)
	install -D -m 755 -t $(PROXY_DESTDIR)$(libexecdir)/pam-gres build/gres-docker conf/systemd/docker-socket \
		$(if $(for_package),conf/packaging/docker-step)
	$(foreach unit,gres-docker.service gres-docker.socket,\
		$(call fill,conf/systemd/$(unit),$(PROXY_DESTDIR)$(unitdir)/$(unit),644) &&) true
endif
	install -D -m 644 -t $(PAGE_DESTDIR)$(cockpitdir)/gres $(PAGE)
	install -D -m 644 conf/packaging/gres-session.pam $(DESTDIR)/usr/lib/pam.d/gres-session
	install -D -m 644 conf/packaging/needrestart.conf $(DESTDIR)/etc/needrestart/conf.d/pam-gres.conf
	install -D -m 644 -t $(DESTDIR)/usr/share/selinux/packages conf/packaging/pam_gres.cil
	install -D -m 644 -t $(DESTDIR)$(dbusdir)/system.d conf/dbus/org.pam_gres.Broker1.conf
	install -D -m 644 -t $(DESTDIR)$(dbusdir)/system-services conf/dbus/org.pam_gres.Broker1.service
	$(foreach hook,slurm-hook torque-prologue torque-epilogue torque-starter,\
		$(call fill,conf/hooks/$(hook),$(SHIPPED_HOOKS)/$(hook),755) &&) true
	$(call fill,conf/hooks/pbs_hook.py,$(SHIPPED_HOOKS)/pbs-hook,644)
ifdef for_package
	install -m 755 -t $(DESTDIR)$(libexecdir)/pam-gres conf/packaging/install-hooks conf/packaging/package-step
else ifndef hookdir
	conf/packaging/install-hooks $(SHIPPED_HOOKS) $(DESTDIR)
endif
	install -D -m 644 -t $(DESTDIR)$(datadir)/doc/pam-gres $(wildcard *.md)
	install -D -m 644 -t $(DESTDIR)$(datadir)/doc/pam-gres/docs $(wildcard docs/*.*)
	install -D -m 644 -t $(DESTDIR)$(datadir)/doc/pam-gres/examples conf/examples/pam_gres.conf conf/examples/*.yml
	install -D -m 644 conf/completion/gres.bash $(DESTDIR)$(datadir)/bash-completion/completions/gres
	$(call fill,conf/packaging/profile.sh,$(DESTDIR)/etc/profile.d/pam-gres.sh,644)
	$(call fill,conf/completion/gres.zsh,$(DESTDIR)$(zshdir)/_gres,644)
	$(foreach n,1 5 8,install -D -m 644 -t $(DESTDIR)$(datadir)/man/man$(n) docs/man/*.$(n) &&) true

# The packages, built from a copy so that the tree stays clean. Those of the proxy and the page are made beside each.
DEB = build/pam-gres.deb
PACKAGED = Makefile $(wildcard *.md) conf debian docs launcher pam_gres
$(DEB): $(shell find $(PACKAGED) -type f) build/parser
	@mkdir -p build/deb/source
	exec 9>build/deb/lock && flock 9 && \
	rm -rf build/pam-gres-docker.deb build/deb/*.deb build/deb/source/[!b]* && cp -a $(PACKAGED) build/deb/source && \
	{ env -C build/deb/source -u MAKEFLAGS HTTP_PARSER=$(HTTP_PARSER) dpkg-buildpackage -us -uc -b -nc \
		$(if $(WITH_PROXY),,-Ppkg.pam-gres.nodocker) >build/deb/log 2>&1 || \
		{ cat build/deb/log; exit 1; }; } && \
	$(if $(WITH_PROXY),cp build/deb/pam-gres-docker_*.deb build/pam-gres-docker.deb &&) \
	cp build/deb/pam-gres-cockpit_*.deb build/pam-gres-cockpit.deb && \
	cp build/deb/pam-gres_*.deb $@.new && mv $@.new $@
deb:
	@$(call prepare,build,$(DEB)) && ls build/pam-gres*.deb

# Elsewhere than on Enterprise Linux, rpm's database knows none of the installed packages.
build/pam-gres.rpm: RELEASE = 1
build/next-release.rpm: RELEASE = 2
build/pam-gres.rpm build/next-release.rpm: $(shell find $(PACKAGED) LICENSE -type f) build/parser
	rm -rf $@.d $(@:.rpm=-docker.rpm) && mkdir -p $@.d/SOURCES
	tar -czf $@.d/SOURCES/pam-gres-$(VERSION).tar.gz --transform 's|^|pam-gres-$(VERSION)/|' $(PACKAGED) LICENSE
	env -u MAKEFLAGS rpmbuild -bb -D '_topdir $(CURDIR)/$@.d' -D 'gres_version $(VERSION)' -D 'gres_release $(RELEASE)' \
		$(if $(WITH_PROXY),,--without docker) $(if $(WITH_LLHTTP),--with,--without) llhttp \
		$(if $(wildcard /etc/redhat-release),,--nodeps) conf/packaging/pam-gres.spec >$@.log 2>&1 || { cat $@.log; exit 1; }
	$(if $(WITH_PROXY),cp $@.d/RPMS/*/pam-gres-docker-$(VERSION)-*.rpm $(@:.rpm=-docker.rpm))
	cp $@.d/RPMS/*/pam-gres-cockpit-$(VERSION)-*.rpm $(@:.rpm=-cockpit.rpm)
	cp $@.d/RPMS/*/pam-gres-$(VERSION)-*.rpm $@ && rm -rf $@.d/BUILD
rpm:
	@$(call prepare,build rpm,build/pam-gres.rpm) && ls build/pam-gres*.rpm

# Unit tests, under ASan and UBSan
build/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -c $< -o $@

build/asan-module/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(FOR_MODULE) $(SANITIZE) -c $< -o $@

build/unit/%: build/asan/tests/unit/%.o $(call objects,asan,$(UNIT_SUPPORT)) build/asan/library.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(filter %.o,$^) $(filter %.a,$^) $(LAUNCHER_LIBS) -lpam -lcmocka -o $@ \
		$$(nm $(filter %.o,$^) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

# These run the real enforcement on a fake systemd, cgroup tree and clock.
$(patsubst %.c,build/unit/%,$(notdir $(shell grep -l fake/node.h tests/unit/test_*.c))): \
	$(call objects,asan,$(wildcard tests/unit/fake/*.c))
build/unit/test_histories build/unit/test_experiment_histories build/unit/test_calendar_histories: \
	$(call objects,asan,$(wildcard tests/unit/histories/*.c))

build/unit/pam_gres.so: $(call objects,asan-module,$(MODULE) $(CORE))
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -shared $^ $(MODULE_LIBS) -o $@

# Stand-ins for NVIDIA's libraries, for the unit tests and the node.
GPU_STAND_INS = build/tools/libnvidia-ml.so.1 build/tools/libcuda.so.1
build/tools/libnvidia-ml.so.1: $(wildcard tests/gpu/nvml*)
build/tools/libcuda.so.1: tests/gpu/cuda.c
$(GPU_STAND_INS): tests/gpu/driver.c tests/gpu/driver.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O1 -shared -fPIC $(filter %.c,$^) -o $@

unit-programs: $(UNIT_TESTS) build/unit/pam_gres.so $(GPU_STAND_INS) all
unit:
	@$(call prepare,build,unit-programs) && tests/tally tests/layers tests/circles tests/unit/run

# Fuzzing
build/fuzz/%.o: %.c
	@mkdir -p $(@D)
	clang $(LANGUAGE) -MMD -MP $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

build/fuzz/fuzz_%: build/fuzz/tests/fuzz/fuzz_%.o build/fuzz/library.a
	clang $(SANITIZE) -fsanitize=fuzzer $(filter %.o,$^) $(filter %.a,$^) $(LAUNCHER_LIBS) -o $@

fuzz-programs: $(FUZZERS) build/parser
fuzz:
	@$(call prepare,build fuzz,fuzz-programs) && tests/tally "tests/fuzz/run $(FUZZ_SECONDS)"

# The virtual node
build/tools/%: tests/node/tools/%.c build/obj/library.a
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) $(LINK) $< build/obj/library.a $(MODULE_LIBS) -ldl -o $@

# The module with its allocations and system calls wrapped, so that a test can make each fail.
FAULTY = calloc open read write fstat stat lstat statfs faccessat access realpath opendir readdir \
	mkostemp rename mkdir memfd_create syscall socket getpwnam_r getgrnam_r getgrouplist pam_putenv \
	pam_set_data sd_bus_start sd_bus_call sd_bus_call_async sd_bus_flush \
	sd_bus_message_append sd_bus_process
build/tools/pam_gres_faulty.so: tests/node/faults.c $(MODULE) $(CORE) $(wildcard pam_gres/*/*.h)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(FOR_MODULE) $(HARDENING) -O1 -U_FORTIFY_SOURCE $(SEPARATE_ALLOCATIONS) $(LINK_MODULE) \
		$(foreach call,$(FAULTY),-Wl,--wrap=$(call)) $(filter %.c,$^) $(MODULE_LIBS) -o $@

build/tools/pam_bare.so: tests/bench/pam_bare.c build/obj/library.a
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(HARDENING) $(CFLAGS) -shared -Wl,-z,nodelete $(LINK) $^ $(MODULE_LIBS) -o $@

build/tools/libnss_hang.so.2: tests/node/nss_hang.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -shared -fPIC $< -o $@

# The packages of the releases that scenarios/upgrade.py starts from.
RELEASED = 371c45a 19b50c6
build_release = rm -rf $@.d && mkdir -p $@.d && git archive $* | tar -x -C $@.d && \
	$(MAKE) -C $@.d build/pam-gres$(suffix $@) && cp $@.d/build/pam-gres$(suffix $@) $@
build/released/%.deb:
	+$(build_release)
build/released/%.rpm:
	+$(build_release)

# What `make install` gives a distribution without the package.
build/tools/tree.tar: $(PROGRAMS) $(wildcard conf/*/* docs/man/*) $(PAGE) Makefile
	@mkdir -p $(@D)
	rm -rf build/tree && $(MAKE) --no-print-directory install DESTDIR=build/tree
	cd build/tree && find . -type f -printf '%P\n' | tar -cf ../../$@ -T -

build/tools/hardware_check: $(wildcard tests/hardware/*) build/obj/library.a
	tests/hardware/run --build $@

# What checks the page. Debian has no axe-core, and its eslint is too old.
NPM = build/npm/node_modules
$(NPM)/.installed: tests/page/package.json tests/page/package-lock.json
	@mkdir -p build/npm && cp $^ build/npm
	cd build/npm && npm ci --silent --ignore-scripts --no-audit --no-fund
	@touch $@

HAS_COCKPIT = $(filter bookworm trixie enterprise,$(SUITE))
AXE = $(if $(HAS_COCKPIT),$(NPM)/.installed)
IS_ENTERPRISE = $(filter enterprise,$(SUITE))
HAS_DOCKER = $(filter containers,$(SUITE))
NODE_NEEDS = build node $(if $(IS_ENTERPRISE),rpm fleet) $(if $(HAS_DOCKER),rpm) $(if $(filter dmem,$(SUITE)),kernel) \
	$(if $(HAS_COCKPIT),browser npm)
ifeq ($(SUITE),bullseye)
node-programs:
	tests/node/build-on-bullseye node-programs RELEASED=
else
node-programs: $(DEB) $(NODE_TOOLS) $(GPU_STAND_INS) build/tools/hardware_check $(RELEASED:%=build/released/%.deb) \
	$(addprefix build/tools/,pam_bare.so pam_gres_faulty.so libnss_hang.so.2 tree.tar) \
	$(if $(IS_ENTERPRISE),build/pam-gres.rpm build/next-release.rpm) \
	$(if $(HAS_DOCKER),build/pam-gres.rpm build/released/$(lastword $(RELEASED)).rpm)
endif
NODE = env SUITE=$(SUITE) PYTHONPATH=tests/node python3 -B

check:
	@$(call prepare,$(NODE_NEEDS) npm,unit-programs node-programs $(AXE)) && \
		tests/tally tests/layers tests/circles tests/unit/run tests/page/run "$(NODE) tests/node/run.py $(ONLY)"
scenarios:
	@$(call prepare,$(NODE_NEEDS),node-programs $(AXE)) && tests/tally "$(NODE) tests/node/run.py $(ONLY)"
REPEATING = stress injected slurm_faults.gresd_killed
stress:
	@$(call prepare,build node,node-programs) && tests/tally "env STRESS=full $(NODE) tests/node/run.py $(REPEATING)"
bench:
	@$(call prepare,build node bench browser,node-programs) && $(NODE) tests/bench/bench.py $(ONLY)
ON_BULLSEYE = reloads fence lease_end lease_queue lease_requests privileges submit torque
# All that `make check` and CI leave out for time. Each part runs even if another has failed.
check-all:
	@tests/tally $(foreach suite,bookworm trixie forky,"$(MAKE) check SUITE=$(suite)" \
		"$(MAKE) check SUITE=$(suite) ONLY=long") tests/old-hwloc tests/other-parsers \
		"$(MAKE) scenarios SUITE=bullseye ONLY='$(ON_BULLSEYE)'" \
		"$(MAKE) check SUITE=enterprise ONLY='rpm selinux directory fleet login services lease_end'" \
		"$(MAKE) check SUITE=containers ONLY='docker docker_leases docker_package docker_reload hub'" \
		"$(MAKE) check SUITE=desktop ONLY=desktop" "$(MAKE) scenarios SUITE=dmem ONLY=dmem" \
		"$(MAKE) stress" "$(MAKE) fuzz"
demo:
	@$(call prepare,build node,node-programs) && $(NODE) tests/node/demo.py
demo-shell:
	@$(call prepare,build node,node-programs) && $(NODE) tests/node/demo.py --shell
demo-web:
	@$(call prepare,build node,node-programs) && $(NODE) tests/node/demo_web.py

build/lint/%.ok: %.c $(filter %.h,$(C_FILES)) .clang-tidy
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -Werror -O2 -c $< -o /dev/null
	clang-tidy --quiet $< -- $(LANGUAGE) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@
# The test driver compiles only inside a kernel.
lint-sources: $(patsubst %.c,build/lint/%.ok,$(filter-out $(LEFT_OUT) tests/node/kernel/%,$(filter %.c,$(C_FILES))))
lint:
	@$(call prepare,build lint npm,-k lint-sources $(DEB) $(NPM)/.installed)
	@clang-format --dry-run --Werror $(C_FILES)
	@shellcheck $(SHELL_FILES)
	@flake8 --max-line-length=100 $(PYTHON_FILES)
	@for file in $(filter-out tests/%,$(PYTHON_FILES)); do mypy --strict --cache-dir=build/mypy $$file || exit; done
	@NODE_PATH=$(NPM) $(NPM)/.bin/eslint --max-warnings=0 --config tests/page/eslint.config.cjs launcher/page tests/page
	@$(NPM)/.bin/tsc --project tests/page
	lintian --fail-on error,warning build/pam-gres*.deb

format:
	@clang-format -i $(C_FILES)

clean:
	rm -rf build

.PHONY: all install deb rpm unit fuzz check scenarios check-all stress bench demo demo-shell demo-web lint format clean \
	unit-programs fuzz-programs node-programs lint-sources FORCE
.SECONDARY:
.DELETE_ON_ERROR:
-include $(shell find build \( -path build/deb -o -path build/bullseye -o -path build/released -o -name '*.rpm.d' \) -prune -o -type f -name '*.d' -print 2>/dev/null)
