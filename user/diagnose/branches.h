// The branches of a program's account, each as a phrase.
#pragma once

#include "diagnose/scope.h"

namespace systoll {

// The longest first. Each peer is a branch of its own.
std::vector<Claim> branches_of(const Scope& scope, const Scope::Picks& picks);
// As "in write on app.log, 40k times for 2us each, from log (app.py:3)". Shares are of `whole_ns`.
std::string branch_text(const Scope& scope, const Claim& claim, double whole_ns);
// The traced program that ended most of a wait, if it is another.
const ProgramRow* awaited_by(const Scope& scope, const TreeLeaf& leaf);

}  // namespace systoll
