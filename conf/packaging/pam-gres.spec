# For Enterprise Linux 9 and 10. `make rpm` builds it, and gives it the version and the release.
# --without docker leaves out the proxy, which alone needs an HTTP parser.
%bcond_without docker
%if 0%{?rhel} >= 10 || 0%{?fedora}
%bcond_without llhttp
%else
%bcond_with llhttp
%endif

Name:           pam-gres
Version:        %{gres_version}
Release:        %{gres_release}%{?dist}
Summary:        Confine logins to the GPUs and cores that their user holds
License:        MIT
Source0:        pam-gres-%{version}.tar.gz

BuildRequires:  gcc make gawk pam-devel
BuildRequires:  pkgconfig(libsystemd) pkgconfig(libcap) pkgconfig(hwloc)
BuildRequires:  pkgconfig(jansson) pkgconfig(expat) pkgconfig(libseccomp) pkgconfig(sqlite3)
%if %{without docker}
%global parser none
%elif %{with llhttp}
%global parser llhttp
BuildRequires:  pkgconfig(libllhttp) >= 9.1
%else
%global parser http-parser
BuildRequires:  http-parser-devel
%endif
Requires:       pam%{?_isa} >= 1.4
Requires:       systemd >= 247
Requires:       dbus
Requires(pre):  coreutils glibc-common grep sed
Requires(post): coreutils diffutils systemd
Requires(preun): grep systemd
Recommends:     systemd-pam pam-gres-docker
# The policy has to be there before the module is added to it.
OrderWithRequires(post): policycoreutils selinux-policy-targeted

%global unitdir /usr/lib/systemd/system
%global pamdir /usr/lib64/security
%global steps /usr/libexec/pam-gres
%global settings HTTP_PARSER=%{parser} prefix=/usr pamdir=%{pamdir} unitdir=%{unitdir}

%description
A PAM module puts each login in a systemd scope that can open only the GPUs of
its user's Slurm job, PBS job or local reservation, and that runs on the
cores that go with them. The gres command, which needs no setuid bit, runs
commands the same way, and queues reservations on a server with no scheduler.

Installing this package changes no login; "gres setup" does.

%if %{with docker}
%package docker
Summary:        Confine Docker's containers to the GPUs that their user holds
Requires:       pam-gres%{?_isa} >= %{version}-%{release}
Requires(post): pam-gres
Requires(preun): pam-gres

%description docker
A proxy in front of Docker's socket puts each new container into the slice of
the user who creates it, where pam-gres limits its GPUs, cores and memory.

Installing this package changes nothing for Docker; "gres setup --docker" does.
%endif

%package cockpit
Summary:        Web page for the GPUs of a shared server
BuildArch:      noarch
Requires:       pam-gres >= %{version}-%{release}
Requires:       cockpit-bridge cockpit-system cockpit-ws

%description cockpit
A page for Cockpit that shows who has each GPU, the queue, the calendar, one's
own runs with their logs, and the usage. Users reserve, book and release there,
and admins also drain. It runs the gres command as the user who is logged in.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build %{settings}

%install
%make_install %{settings} for_package=yes
# rpm finds the needs of, and strips, only what is executable.
chmod 755 %{buildroot}%{pamdir}/pam_gres.so

%pre -f debian/pam-gres.preinst

# The presets would leave gresd disabled, and it changes no login by itself.
%post
%{steps}/package-step installed
[ "$1" != 1 ] || systemctl --quiet --no-reload enable gresd.service || :
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	# dbus-broker rereads its policy only a moment after a file changes.
	systemctl --quiet reload dbus.service || :
	if [ "$1" = 1 ] || systemctl --quiet is-active gresd.service; then
		systemctl restart gresd.service || :
	fi
fi

%posttrans
%{steps}/package-step settled

# This also runs when pam-gres comes after Cockpit, or is upgraded.
%triggerin -- cockpit-ws
%{steps}/package-step cockpit

%preun
[ "$1" = 0 ] || exit 0
%{steps}/package-step removing || exit
systemctl --quiet --no-reload disable gresd.service gres-metrics.timer || :
[ ! -d /run/systemd/system ] || systemctl stop gres-metrics.timer gresd.service || :

%postun
[ "$1" = 0 ] || exit 0
if [ -d /run/systemd/system ]; then
	systemctl stop gresd.service 2>/dev/null
	rm -rf /run/gres
fi

%files
%license LICENSE
%doc /usr/share/doc/pam-gres
%config(noreplace) /etc/profile.d/pam-gres.sh
%config(noreplace) /etc/needrestart/conf.d/pam-gres.conf
/usr/bin/gres
/usr/lib/pam.d/gres-session
/usr/sbin/gresd
%{pamdir}/pam_gres.so
%dir %{steps}
%{steps}/gres-admin
%{steps}/gres-slurm-hook
%{steps}/install-hooks
%{steps}/package-step
%{unitdir}/gresd.service
%{unitdir}/gres-seat@.service
%{unitdir}/gres-metrics.service
%{unitdir}/gres-metrics.timer
/usr/share/bash-completion/completions/gres
/usr/share/dbus-1/system.d/org.pam_gres.Broker1.conf
/usr/share/dbus-1/system-services/org.pam_gres.Broker1.service
/usr/share/man/man*/*gres*
/usr/share/pam-gres
/usr/share/selinux/packages/pam_gres.cil
/usr/share/zsh/site-functions/_gres

%files cockpit
/usr/share/cockpit/gres

%if %{with docker}
%post docker
%{steps}/docker-step installed

%preun docker
[ "$1" != 0 ] || %{steps}/docker-step removing

%files docker
%{steps}/docker-socket
%{steps}/docker-step
%{steps}/gres-docker
%{unitdir}/gres-docker.service
%{unitdir}/gres-docker.socket
%endif
