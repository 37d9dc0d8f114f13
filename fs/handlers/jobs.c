#include "fs/control.h"

const NamedHandler jobs_handlers[] = {{0}};
