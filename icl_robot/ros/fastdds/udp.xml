<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS: a participant that listens on UDP alone, so that nobody waits to write to it.
     A newcomer such as `icl-robot stop` often finds it only at its next announcement, so those come
     every 0.4 s instead of every 3 s. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="udp" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <builtin><discovery_config>
        <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
      </discovery_config></builtin>
    </rtps>
  </participant>
</profiles>
