#include "sandbox/spec.h"

int spec_write(const struct sandbox_spec *spec)
{
    struct field_writer out;

    fields_begin(&out);
    fields_put(&out, spec->name);
    fields_put_number(&out, spec->backend);
    fields_put_number(&out, spec->identity.uid);
    fields_put_number(&out, spec->identity.gid);
    fields_put_number(&out, spec->identity.group_count);
    for (size_t i = 0; i < spec->identity.group_count; i++)
        fields_put_number(&out, spec->identity.groups[i]);
    fields_put(&out, spec->identity.name);
    fields_put(&out, spec->identity.home);
    fields_put(&out, spec->workdir);
    fields_put(&out, spec->state_directory);
    fields_put(&out, spec->kept_directory);
    fields_put(&out, spec->kept_home);
    fields_put(&out, spec->git_user);
    fields_put(&out, spec->trust_file);
    fields_put(&out, spec->authority);
    fields_put_number(&out, spec->rules.count);
    for (size_t i = 0; i < spec->rules.count; i++) {
        fields_put(&out, spec->rules.items[i].path);
        fields_put_number(&out, spec->rules.items[i].access);
        fields_put_number(&out, spec->rules.items[i].origin);
        fields_put_number(&out, spec->rules.items[i].is_socket);
    }
    fields_put_number(&out, spec->missing_path_is_fatal);
    fields_put_number(&out, spec->process_limit);
    return fields_end(&out);
}

int spec_read(struct field_reader *in, struct sandbox_spec *spec)
{
    struct identity *identity = &spec->identity;

    spec->name = fields_get(in);
    spec->backend = fields_get_number(in, OSH_BACKEND_BPF_LSM);
    identity->uid = fields_get_number(in, UINT32_MAX);
    identity->gid = fields_get_number(in, UINT32_MAX);
    identity->group_count = fields_get_count(in);
    identity->groups = xcalloc(identity->group_count, sizeof(*identity->groups));
    for (size_t i = 0; i < identity->group_count; i++)
        identity->groups[i] = fields_get_number(in, UINT32_MAX);
    identity->name = fields_get(in);
    identity->home = fields_get(in);
    spec->workdir = fields_get(in);
    spec->state_directory = fields_get(in);
    spec->kept_directory = fields_get(in);
    spec->kept_home = fields_get(in);
    spec->git_user = fields_get(in);
    spec->trust_file = fields_get(in);
    spec->authority = fields_get(in);
    spec->rules.count = fields_get_count(in);
    spec->rules.items = xcalloc(spec->rules.count, sizeof(*spec->rules.items));
    for (size_t i = 0; i < spec->rules.count; i++) {
        spec->rules.items[i].path = fields_get(in);
        spec->rules.items[i].access = fields_get_number(in, FILE_WRITE);
        spec->rules.items[i].origin = fields_get_number(in, ORIGIN_BUILT_IN);
        spec->rules.items[i].is_socket = fields_get_number(in, true);
    }
    spec->missing_path_is_fatal = fields_get_number(in, true);
    spec->process_limit = fields_get_number(in, UINT32_MAX);
    return in->failed ? -EBADMSG : 0;
}

int layout_write(const struct file_layout *layout)
{
    struct field_writer out;

    fields_begin(&out);
    fields_put_number(&out, layout->grant_count);
    for (size_t i = 0; i < layout->grant_count; i++) {
        fields_put(&out, layout->grants[i].path);
        fields_put_number(&out, layout->grants[i].access);
        fields_put_number(&out, layout->grants[i].is_socket);
    }
    fields_put_number(&out, layout->mount_count);
    for (size_t i = 0; i < layout->mount_count; i++) {
        fields_put_number(&out, layout->mounts[i].id);
        fields_put_number(&out, layout->mounts[i].device);
        fields_put(&out, layout->mounts[i].root);
        fields_put(&out, layout->mounts[i].point);
    }
    return fields_end(&out);
}

int layout_read(int fd, struct file_layout *layout)
{
    CLEANUP(fields_close) struct field_reader in = {0};

    int r = fields_open(&in, fd);
    if (r < 0)
        return r;
    for (size_t left = fields_get_count(&in); left > 0; left--) {
        struct grant *grant = APPEND(layout->grants, layout->grant_count);
        grant->path = xstrdup(fields_get(&in));
        grant->access = fields_get_number(&in, FILE_WRITE);
        grant->is_socket = fields_get_number(&in, true);
    }
    for (size_t left = fields_get_count(&in); left > 0; left--) {
        struct view_mount *mount = APPEND(layout->mounts, layout->mount_count);
        mount->id = fields_get_number(&in, UINT32_MAX);
        mount->device = fields_get_number(&in, UINT32_MAX);
        mount->root = xstrdup(fields_get(&in));
        mount->point = xstrdup(fields_get(&in));
    }
    return in.failed ? -EBADMSG : 0;
}
