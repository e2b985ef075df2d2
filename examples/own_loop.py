import icl_robot

world = icl_robot.parallel_env("coin")  # stands in for your own sensors and motors
seen, _ = world.reset(seed=0)
robots = {name: icl_robot.Controller("coin_icl", robot=i) for i, name in enumerate(world.agents)}
for robot in robots.values():
    robot.reset()
while world.agents:
    seen, paid, *_ = world.step({name: robot.act(seen[name]) for name, robot in robots.items()})
for name, robot in robots.items():
    print(name, paid[name], robot.update(paid[name], seen[name]))
