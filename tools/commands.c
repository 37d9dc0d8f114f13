#include "tools/command.h"

#include <string.h>

static const Command *const store_commands[] = {
    &mount_command,   &unmount_command,
    &table_command,   &regions_command,
    &import_command,  &search_command,
    &rerank_command,  &check_command,
    &scrub_command,   &backup_command,
    &restore_command, &keygen_command,
    &service_command, NULL,
};

static const Command *const data_commands[] = {
    &upload_command, &retrieve_command, &scan_command, &delete_command,
    &move_command,   &load_command,     &sql_command,  NULL};

static const Command *const analysis_commands[] = {&job_command, &flow_command, &watch_command, NULL};

static const Command *const console_commands[] = {&console_command, &user_command, NULL};

static const Command *const cluster_commands[] = {
    &cluster_command, &node_command,  &balancer_command, &nodes_command,    &health_command,
    &balance_command, &drain_command, &forget_command,   &capacity_command, NULL};

const Command *const *const command_groups[] = {store_commands,   data_commands,    analysis_commands,
                                                console_commands, cluster_commands, NULL};

const Command *command_at(size_t index)
{
    for (const Command *const *const *group = command_groups; *group; group++)
        for (const Command *const *command = *group; *command; command++)
            if (index-- == 0)
                return *command;
    return NULL;
}

const Command *command_named(const char *name)
{
    const Command *command;
    for (size_t i = 0; (command = command_at(i)) && strcmp(command->name, name) != 0; i++)
        continue;
    return command;
}
