/* The choices that every process must make alike: who leads a region, and who should have its copies. */
#pragma once

#include "cluster/atlas.h"

/* The node that is the region's primary, or should now become it. NULL if no copy is up. */
const char *choose_leader(Atlas *atlas, const Placement *placement);

/* Placement.wanted with as many nodes as there should be copies, and with those replaced that are draining,
 * have been down too long or are `unfit`, which may be NULL. One that nobody can replace stays.
 * New nodes are drawn in proportion to their capacity. `members` is atlas_members(). Pure but for the clock.
 */
NodeList choose_wanted(const Placement *placement, const GPtrArray *members, const Settings *settings,
                       const char *unfit);

/* The same, from the members and settings of now. */
NodeList choose_without(Atlas *atlas, const Placement *placement, const char *unfit);

/* The member of that name in an array of Member, borrowed, or NULL. */
const Member *members_find(const GPtrArray *members, const char *name);
