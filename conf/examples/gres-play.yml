# Installs pam_gres and turns it on. A second run changes nothing.
#   ansible-playbook gres-play.yml -e package=build/pam-gres.rpm -e policy=pam_gres.conf
- hosts: gpu_nodes
  become: true
  vars:
    exempt: hpcadmin
    copy: "/var/cache/{{ package | basename }}"
  tasks:
    - name: Copy the package
      ansible.builtin.copy: {src: "{{ package }}", dest: "{{ copy }}", mode: "0644"}

    - name: Install it with apt
      ansible.builtin.apt: {deb: "{{ copy }}"}
      when: package.endswith(".deb")

    - name: Install it with dnf
      ansible.builtin.dnf: {name: "{{ copy }}", disable_gpg_check: true}
      when: package.endswith(".rpm")

    # Put a Scheduler= line in the policy. Otherwise setup adds one, and the next run removes it.
    - name: Copy the policy
      ansible.builtin.copy:
        src: "{{ policy }}"
        dest: /etc/security/pam_gres.conf
        mode: "0644"
        validate: gres check --policy %s

    - name: Confine logins
      ansible.builtin.command: gres setup --exempt {{ exempt }} --json
      register: setup
      changed_when: (setup.stdout | from_json).changed

    - name: Make node_exporter's directory
      ansible.builtin.file: {path: /var/lib/prometheus/node-exporter, state: directory}

    - name: Write metrics
      ansible.builtin.systemd: {name: gres-metrics.timer, enabled: true, state: started}
