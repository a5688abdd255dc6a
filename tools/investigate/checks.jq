# What the investigations' conclusions are written in. jq sorts null below every number and finds
# anything true of an empty list, so these fail on a figure or a row that is missing.

def above($least): type == "number" and . > $least;
def below($most): type == "number" and . < $most;
def within($least; $most): type == "number" and . >= $least and . <= $most;
def every(test): length > 0 and all(test);

def finds($id): any(.findings[]; .id == $id);
def variant($value): .sweep.variants[] | select(.value == $value);
def rows($metric): .rows | map(select(.metric == $metric));
def xen($cause): .hypervisor.xen | (.causes + .syscalls)[] | select(.cause == $cause);
